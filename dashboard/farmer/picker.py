"""Getting photos from a phone."""

import streamlit as st
from streamlit.typing import UploadedFile

from dashboard import uploads
from dashboard.farmer.plant import Shot
from dashboard.language import _
from dashboard.markup import div, icon, note, show, tag
from secure_fl.photos.photo import PhotoError
from services.clinic.schema import MAX_PHOTO_MEGABYTES, MAX_PHOTOS


def arrived(room: int = MAX_PHOTOS) -> list[Shot]:
    """Up to `room` photos that came since the last call. It says which it could not use."""
    sent = st.session_state.get(uploader()) or []
    files = [file for file in sent if isinstance(file, UploadedFile)]  # and not cleared since
    if sent:
        st.session_state["uploads"] = st.session_state.get("uploads", 0) + 1  # an empty uploader
        uploads.release(file.file_id for file in files)
    if len(files) > room:
        too_many = _("Only the first {count} photos are used.")
        show(note(too_many.format(count=MAX_PHOTOS), "warn"))
    shots = []
    for file in files[:room]:
        try:
            shots.append(Shot.of(file.getvalue()))
        except PhotoError:
            unreadable = _("{name} is not a photo that can be read. Please take it again.")
            show(note(unreadable.format(name=file.name[:60]), "bad"))
    return shots


def buttons(*, primary: bool = True) -> None:
    """Ours, because Streamlit's are in English and can't open the rear camera. See page.js."""
    failed = _("The photo was not sent. Check your connection, and that it is under {size} MB.")
    camera = "button primary" if primary else "button"
    show(
        div(
            "pick",
            tag("button", icon("camera"), _("Take a photo"), css=camera, data_pick="camera"),
            tag("button", icon("picture"), _("Choose photos"), css="button", data_pick="files"),
        ),
        div("sending", note(_("Sending the photo…"))),
        div("failed", note(failed.format(size=MAX_PHOTO_MEGABYTES), "bad")),
    )
    with st.container(key="uploader"):
        st.file_uploader("Photos", accept_multiple_files=True, key=uploader())


def uploader() -> str:
    """Its key, which changes with every upload."""
    return f"files-{st.session_state.get('uploads', 0)}"
