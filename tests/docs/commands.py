"""Every command and its options, as the command line itself knows them."""

from crywolf.cli import app


def commands(parent=app, words="crywolf"):
    """The long options of each command, by its full name, such as `crywolf curve`."""
    found = {}
    for name in (name for name in parent if not name.startswith("-")):
        child = parent[name]
        if child.default_command is not None:
            arguments = child.assemble_argument_collection(default_parameter=app.default_parameter)
            found[f"{words} {name}"] = {
                flag for each in arguments if each.show for flag in each.names if flag[:2] == "--"
            }
        found |= commands(child, f"{words} {name}")
    return found
