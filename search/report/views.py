"""What the saved views of a new experiment show."""

from search.cv.axes import AXES
from tracking.views import Views

VIEWS = Views(
    tuple(name for name, axis in AXES.items() if not axis.unit_of),
    *(f"{axis.chart_scale}_{axis.name}" for axis in list(AXES.values())[:2]),
)
