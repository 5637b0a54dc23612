"""A throwaway certificate authority, and the certificate that it gives a server on loopback."""

import ssl
import subprocess

NEW = "openssl req -x509 -noenc -days 2 -newkey ec -pkeyopt ec_paramgen_curve:P-256"
ROOT = "-subj /CN=Throwaway -keyout ca.key -out ca.pem"
SERVER = (
    "-subj /CN=server -keyout server.key -out server.pem -CA ca.pem -CAkey ca.key"
    " -addext basicConstraints=CA:FALSE -addext subjectAltName=IP:127.0.0.1"
)


class PrivateCa:
    def __init__(self, folder):
        for options in (ROOT, SERVER):
            subprocess.run(f"{NEW} {options}".split(), cwd=folder, check=True, capture_output=True)
        self.root, self.certificate, self.key = (
            folder / "ca.pem",
            folder / "server.pem",
            folder / "server.key",
        )

    def server_context(self):
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.key)
        return context
