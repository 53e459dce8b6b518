"""A mail server on a free port of loopback. It prints each message as a line of JSON."""

import asyncio
import email
import email.policy
import json

from aiosmtpd.smtp import SMTP


class Printer:
    async def handle_DATA(self, server, session, envelope):
        message = email.message_from_bytes(envelope.content, policy=email.policy.default)
        fields = {name.lower(): str(value) for name, value in message.items()}
        print("mail", json.dumps({**fields, "recipients": envelope.rcpt_tos, "body": message.get_content()}), flush=True)
        return "250 OK"


async def main():
    server = await asyncio.get_running_loop().create_server(lambda: SMTP(Printer(), hostname="test"), "127.0.0.1", 0)
    print("port", server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
