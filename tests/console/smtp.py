"""A mail server on a free port of loopback. It prints each message as a line of JSON.

Given a certificate and its key, it insists on STARTTLS and on a login.
"""

import asyncio
import email
import email.policy
import json
import ssl
import sys

from aiosmtpd.smtp import SMTP, AuthResult


class Printer:
    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        fields = {name.lower(): str(value) for name, value in message.items()}
        print("mail", json.dumps({**fields, "recipients": envelope.rcpt_tos, "body": message.get_content()}), flush=True)
        return "250 OK"


def log_in(server, session, envelope, mechanism, given):
    return AuthResult(success=(given.login, given.password) == (b"ops", b"p@ss"), handled=False)


async def main():
    settings = {"hostname": "test"}
    if sys.argv[1:]:
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        tls.load_cert_chain(*sys.argv[1:])
        settings.update(tls_context=tls, require_starttls=True, auth_required=True, authenticator=log_in)
    server = await asyncio.get_running_loop().create_server(lambda: SMTP(Printer(), **settings), "127.0.0.1", 0)
    print("port", server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
