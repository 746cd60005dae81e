"""The Agent Client Protocol, version 1, for editors. It shows events and passes approvals on.

Start with server.py.

command.py   `reins acp`
rpc.py       JSON-RPC on stdio
server.py    the protocol's methods
session.py   one editor thread: an `Agent`, its prompts and its questions
prompts.py   the editor's content blocks, as a message
updates.py   events, as `session/update` notifications
calls.py     a call and its result, as the editor shows them
forms.py     the model's questions, as forms
commands.py  the slash commands of ../slash/ that editors are offered
"""
