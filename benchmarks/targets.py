"""The floor that a figure must meet, and the goal beyond it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Target:
    floor: float
    goal: float | None = None
    unit: str = "×"
    lower_is_better: bool = False

    def verdict(self, figure: float) -> str:
        if self.goal is not None and self._meets(figure, self.goal):
            return "goal met"
        return "floor met" if self._meets(figure, self.floor) else "**below floor**"

    def _meets(self, figure: float, limit: float) -> bool:
        return figure <= limit if self.lower_is_better else figure >= limit
