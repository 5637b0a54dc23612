"""A running gateway with an admin, a user, and an upstream of each era, named for its era."""

from contextlib import ExitStack, closing, contextmanager

from tests.support.process import wait_until

from .browser import Browser
from .editor import ERAS, Editor
from .gateway import ROOMY, Gateway
from .upstream import Upstream

USER = "sam@example.com"


class Team:
    def __init__(self, gateway, upstreams):
        self.gateway, self.upstreams = gateway, upstreams
        self.admin = Browser(gateway.url).sign_in("ada@example.com", gateway.setup_link())
        gateway.apply_policy()
        self.token = self.add_user(USER)
        self.browser = Browser(gateway.url).sign_in(USER)

    def add_user(self, email, role="busy"):
        token = self.gateway.add_user(email, role)
        wait_for_tools(self.gateway, token)
        return token

    def editor(self, era="modern", node=None):
        return Editor((node or self.gateway).url, self.token, era)

    def upstream(self, era):
        return self.upstreams[ERAS.index(era)]

    def runs(self):
        return [run for upstream in self.upstreams for run in upstream.runs]


def wait_for_tools(gateway, token):
    wanted = {f"{era}_get_item" for era in ERAS}
    for node in gateway.nodes:
        with Editor(node.url, token) as editor:
            wait_until(f"{node.url} lists the upstreams' tools", lambda: editor.tool_names() >= wanted)


@contextmanager
def hosted(folder, *, env=ROOMY, extra=(), **options):
    """Takes `extra` upstreams, and the options of `Gateway`."""
    with ExitStack() as stack:
        upstreams = [stack.enter_context(closing(Upstream(era))) for era in ERAS]
        gateway = stack.enter_context(Gateway(folder, env=env, **options))
        gateway.name_upstreams([*upstreams, *extra])
        gateway.start()
        yield Team(gateway, upstreams)
