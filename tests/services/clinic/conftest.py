import httpx
import pytest

from dashboard.connection import InProcess
from services.clinic import experts
from services.clinic.client import Expert, Farmer
from services.clinic.clinic import Clinic
from services.clinic.doctor import Doctor
from services.clinic.server import clinic_api
from tests.services.clinic.kit import leaf, model_of


@pytest.fixture(scope="session")
def doctor(drawn):
    loaded = Doctor()
    loaded.load(model_of(drawn))
    return loaded


@pytest.fixture
def clinic(tmp_path, doctor):
    made = Clinic(tmp_path / "clinic", doctor, 90, tmp_path / "photos")
    yield made
    made.database.close()


@pytest.fixture
def visit(clinic):
    """A client that calls from an address. No socket is opened."""
    api = clinic_api(clinic)

    def client(address="127.0.0.1", url="http://localhost"):
        return httpx.Client(base_url=url, transport=InProcess(api, address))

    return client


@pytest.fixture
def farmer(visit):
    return Farmer(visit("192.0.2.7"))


@pytest.fixture
def password(clinic):
    with clinic.database.session() as session:
        return experts.add(session, "expert")


@pytest.fixture
def expert(visit, password):
    return Expert(visit(), Expert(visit()).sign_in("expert", password))


@pytest.fixture
def ask(farmer, drawn):
    """Open a case, and give the farmer who holds its key."""

    def opened(*photos, **fields):
        photos = list(photos) or [leaf(drawn, "rust").read_bytes()]
        return Farmer(farmer.http, farmer.open_case(photos, **{"review": True} | fields))

    return opened
