from tests.project.scenes import project  # noqa: F401
from tests.store.databases import location, postgres  # noqa: F401
