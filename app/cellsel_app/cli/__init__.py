"""The command line: a file for each command. Heavy imports go inside the commands, to keep `--help` quick."""
