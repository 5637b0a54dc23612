"""A person in a browser without JavaScript."""

import html
import itertools
import re
from urllib.parse import urlencode, urlsplit

from .gateway import PASSWORD
from .web import fetch

FORM = {"Content-Type": "application/x-www-form-urlencoded"}


def hidden_fields(page):
    found = re.findall(r'type="hidden" name="([a-z]+)" value="([^"]*)"', page.text)
    return {name: html.unescape(value) for name, value in found}


class Browser:
    def __init__(self, *origins):
        """Its requests go to each of `origins` in turn."""
        self.origins, self.cookie = itertools.cycle(origins), {}

    def send(self, method, address, body=None, headers=None):
        path = urlsplit(address)._replace(scheme="", netloc="").geturl()
        reply = fetch(next(self.origins), method, path, body, {**self.cookie, **(headers or {})})
        if cookie := reply.headers["Set-Cookie"]:
            self.cookie = {"Cookie": cookie.split(";")[0]}
        return reply

    def get(self, address):
        return self.send("GET", address)

    def submit(self, address, **fields):
        """Opens a page and posts its form. A page that does not open is returned instead."""
        page = self.get(address)
        if page.status != 200:
            return page
        return self.send("POST", address.split("?")[0], urlencode(hidden_fields(page) | fields), FORM)

    def sign_in(self, email, address="/sign-in"):
        """At a setup link, this creates the admin."""
        reply = self.submit(address, email=email, password=PASSWORD)
        assert reply.status == 303, reply
        return self

    def decide(self, approval_url, decision):
        """Whether Postern said that it took the decision."""
        return self.submit(approval_url, decision=decision).status == 303
