"""What can go wrong with Fiji, told apart so that a front end can offer the right next step."""

from cellsel_core.errors import CellSelError


class FijiNotFound(CellSelError):
    """Ask the user for Fiji's folder, and give it to `choose_fiji`."""


class FijiClosed(CellSelError):
    """Fiji has quit, has crashed, or did not start. Sending again starts it again."""


class FijiSlow(CellSelError):
    """Fiji is running but did not answer in time. The same call can be tried again."""


class UnfetchedEdits(CellSelError):
    """Sending would clear work out of the ROI Manager: fetch and accept it, or send with `discard`."""
