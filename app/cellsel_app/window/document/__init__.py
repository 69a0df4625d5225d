"""An open project as the window sees it: what is on show, and the work that goes on behind."""
