"""The window. It only shows a project and passes on gestures; the logic is in `cellsel_core.project`."""
