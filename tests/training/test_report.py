import pytest
from pydantic import ValidationError

from secure_fl.training.report import Metrics


@pytest.mark.parametrize(
    ("classes", "confusion"),
    [("ab", [[1, 2], [3]]), ("ab", [[1, 2]]), ("ab", [[1]]), ("ab", []), ("", [])],
)
def test_a_confusion_matrix_that_does_not_fit_its_classes_is_refused(classes, confusion):
    with pytest.raises(ValidationError):
        Metrics(classes=tuple(classes), confusion=confusion)
