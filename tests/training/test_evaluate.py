from pathlib import Path

import pytest

from secure_fl.models.diagnosis import Diagnoser, Diagnosis
from secure_fl.photos.photo import Photo
from secure_fl.photos.scan import scan
from secure_fl.training.evaluate import evaluate, score
from tests.models.trained import drawn_model


def test_scores_count_every_photo_abstained_or_not(drawn):
    photos = [Photo(Path(), b"", b"", "", "rust")] * 4
    answers = [
        ("rust", 1, None),
        ("healthy", 0.9, None),
        ("rust", 0.9, "dark"),
        ("healthy", 0.5, "unsure"),
    ]
    diagnoses = [Diagnosis("", label, False, sure, {}, reason) for label, sure, reason in answers]
    scores = score(drawn_model(drawn), photos, diagnoses)
    assert (scores.metrics.accuracy, scores.answered, scores.answered_wrongly) == (0.5, 0.5, 0.25)
    assert scores.reasons == {"dark": 1, "unsure": 1}
    assert scores.calibration_error == pytest.approx((0.8 + 0.5) / 4)
    assert scores.accuracy_by_share[0.7] == pytest.approx(2 / 3)


def test_evaluation_agrees_with_diagnosis(drawn):
    model, photos = drawn_model(drawn), scan(drawn / "test").photos
    diagnoser = Diagnoser(model)
    expected = score(model, photos, [diagnoser.diagnose(photo.path) for photo in photos])
    found = evaluate(model, photos)
    assert (found.metrics, found.reasons) == (expected.metrics, expected.reasons)
