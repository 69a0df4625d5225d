"""Starts CellSel, from a checkout or as the bundle's entry."""

from cellsel_app.cli.main import main

if __name__ == "__main__":
    main()
