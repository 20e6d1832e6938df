"""Group training faces by the way that they are turned."""

from __future__ import annotations

from collections.abc import Sequence

from fastface.errors import NotEnoughDataError
from fastface.faces import FaceSet
from fastface.matchers.interface.batches import each_face

_USUAL_VIEWS = (0.0, -25.0, 25.0, -45.0, 45.0, -70.0, 70.0)  # where there are no labels to go by
_FRONTAL_WITHIN = 12.5
_MOST_VIEWS = 15


def nearest_view(views: Sequence[float], yaw: float) -> int:
    """The place of the view nearest to a yaw."""
    return min(range(len(views)), key=lambda place: abs(views[place] - yaw))


def group_by_view(faces: FaceSet) -> dict[float, list[int]]:
    """The places of the faces in each view, from the frontal view outward.

    The views are the pose labels. A face without one joins the view nearest to its estimated yaw.
    If labels are mostly absent, or are too varied to name views, a standard set stands in.
    """
    yaws = each_face(lambda face: face.view, faces)
    views = sorted(faces.values("pose"), key=lambda view: (abs(view), view))
    if len(views) > _MOST_VIEWS or 2 * sum(face.pose is None for face in faces) > len(faces):
        views = list(_USUAL_VIEWS)
    groups: dict[float, list[int]] = {view: [] for view in views}
    for place, yaw in enumerate(yaws):
        groups[views[nearest_view(views, yaw)]].append(place)
    return {view: places for view, places in groups.items() if places}


def frontal_group(groups: dict[float, list[int]]) -> list[int]:
    """The frontal view's faces, of which there must be some."""
    view, places = next(iter(groups.items()))
    if abs(view) > _FRONTAL_WITHIN:
        raise NotEnoughDataError(
            f"training needs at least 1 frontal face, but the least turned are at {view:g}°"
        )
    return places
