"""From cells to a lab's answer: regions, markers, spots, tables, plots and the report."""
