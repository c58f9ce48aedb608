from tests.web.serving import caller, project, stack, url  # noqa: F401
