"""The community board. An expert chooses its cases and approves every answer."""

from sqlalchemy import select

from services.calls import Refused
from services.clinic.cases import Cases
from services.clinic.languages import N_
from services.clinic.schema import PAGE, NewPost, Post, Topic
from services.clinic.tables import CaseRow, PhotoRow, PostRow

MAX_POSTS = 100  # under one case


def publish(case: CaseRow, text: str) -> None:
    if not case.for_board:
        raise Refused(403, "The farmer has not agreed to show this case to other farmers.")
    case.topic = text


def topics(cases: Cases, page: int) -> list[Topic]:
    """Newest first. The private talk between farmer and expert is no part of a topic."""
    published = cases.session.scalars(
        select(CaseRow)
        .where(CaseRow.topic.is_not(None), CaseRow.updated >= cases.cutoff())
        .order_by(CaseRow.id.desc())
        .offset(page * PAGE)
        .limit(PAGE)
    )
    return [
        Topic(
            id=case.id,
            text=case.topic or "",
            crop=case.crop,
            label=case.label,
            healthy=case.healthy,
            drawn=case.answer["drawn"],
            jpeg=_cover(case).preview,
            posts=[Post.model_validate(post) for post in case.posts if post.approved],
        )
        for case in published
    ]


def _cover(case: CaseRow) -> PhotoRow:
    """A photo that an expert has seen: those sent after publishing have not been."""
    return next((photo for photo in case.photos if photo.confirmed), case.photos[0])


def answer(cases: Cases, number: int, post: NewPost) -> None:
    case = cases.session.get(CaseRow, number)
    if case is None or case.topic is None:
        raise Refused(404, N_("This question is no longer on the board."))
    if len(case.posts) >= MAX_POSTS:
        raise Refused(409, N_("This question has enough answers."))
    case.posts.append(PostRow(name=post.name, text=post.text))


def posts(cases: Cases, page: int) -> list[Post]:
    """For the moderator: those that wait come first."""
    rows = select(PostRow).order_by(PostRow.approved, PostRow.id.desc())
    found = cases.session.scalars(rows.offset(page * PAGE).limit(PAGE))
    return [Post.model_validate(post) for post in found]


def find_post(cases: Cases, number: int) -> PostRow:
    post = cases.session.get(PostRow, number)
    if post is None:
        raise Refused(404, "That answer is no longer there.")
    return post
