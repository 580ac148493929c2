import pytest

from edge.access.roles import Role
from edge.access.users import Users
from tests.edge.console.floor import PASSWORD, quick_hashing


@pytest.fixture
def add_user():
    def add(records, name, *roles):
        with quick_hashing():
            Users(records).add(name, roles or [Role.QA], PASSWORD, "test")

    return add
