"""The compiler's buttons in the explorer."""

from ..._judge.comparison import Comparison
from ..._views.live.buttons import Answer, Progress, Question


def _ladder(result: Comparison, progress: Progress) -> Answer:
    from .stages import climb

    return Answer(climb(result)._repr_html_())


def _dispatch(result: Comparison, progress: Progress) -> Answer:
    from .dispatch import trace
    from .tables import dispatch_html

    return Answer(dispatch_html(trace(result, progress)))


BUTTONS = [
    Question("Stage ladder", "Which stage of the compiler changes the result?", _ladder, reads_runs=False),
    Question("Dispatch trace", "Who handles the call?", _dispatch, reads_runs=False),
]
