"""The release takes all that a deployment starts it with."""

from servegate.extend import NotSupported, Probe, Subject, Wrong, check, refusals_of_deployment


def _names(subject: Subject) -> list[str]:
    return [flag.name for flag in subject.deployed]


@check(group="basic", area="the deployment's flags", each=_names)
def deployment(server: Probe) -> str:
    """The release knows each flag and variable of the `deployment`, also those beyond a CPU."""
    flag = next(one for one in server.subject.deployed if one.name == server.part)
    if why := refusals_of_deployment(server).get(flag.name):
        # It starts all the same, so this fails only beside a release that knew it.
        if not flag.name.startswith("-"):
            raise NotSupported(why)
        raise Wrong("refused", f"the deployment would not start: {why}", received="a refusal")
    return f"{flag.fate_in_words}, and the release takes it"
