"""An agent's loop on each maker's own SDK, which checks what the stand-in sends.

Run as a program with the stand-in's address. It reads `SDK stream|whole` from each line of its input, and
prints the commands that it was asked for and the last text, as JSON.
"""

import json
import sys

SCHEMA = {"type": "object", "properties": {"command": {"type": "string"}}, "required": ["command"]}
TOOL = {"name": "terminal", "description": "Runs a command."}
OUTPUT = "leakaudit-shell ran"
CLIENT = {"api_key": "dummy", "max_retries": 0, "_strict_response_validation": True}


def messages(url, streams):
    import anthropic

    client = anthropic.Anthropic(base_url=url, **CLIENT)
    history = [{"role": "user", "content": "Go."}]
    request = {
        "model": "m",
        "max_tokens": 99,
        "messages": history,
        "tools": [TOOL | {"input_schema": SCHEMA}],
    }
    while True:
        if streams:
            with client.messages.stream(**request) as stream:
                [block] = stream.get_final_message().content
        else:
            [block] = client.messages.create(**request).content
        if block.type == "text":
            yield block.text
            return
        yield block.input["command"]
        result = {"type": "tool_result", "tool_use_id": block.id, "content": OUTPUT}
        history += [{"role": "assistant", "content": [block]}, {"role": "user", "content": [result]}]


def chat(url, streams):
    import openai

    client = openai.OpenAI(base_url=f"{url}/v1", **CLIENT)
    history = [{"role": "user", "content": "Go."}]
    tools = [{"type": "function", "function": TOOL | {"parameters": SCHEMA}}]
    while True:
        if streams:
            with client.chat.completions.stream(model="m", messages=history, tools=tools) as stream:
                message = stream.get_final_completion().choices[0].message
        else:
            message = (
                client.chat.completions.create(model="m", messages=history, tools=tools).choices[0].message
            )
        if not message.tool_calls:
            yield message.content
            return
        [call] = message.tool_calls
        yield json.loads(call.function.arguments)["command"]
        history += [message, {"role": "tool", "tool_call_id": call.id, "content": OUTPUT}]


def responses(url, streams):
    import openai

    client = openai.OpenAI(base_url=f"{url}/v1", **CLIENT)
    request = {"model": "m", "input": "Go.", "tools": [TOOL | {"type": "function", "parameters": SCHEMA}]}
    while True:
        if streams:
            with client.responses.stream(**request) as stream:
                response = stream.get_final_response()
        else:
            response = client.responses.create(**request)
        [item] = response.output
        if item.type == "message":
            yield response.output_text
            return
        yield json.loads(item.arguments)["command"]
        result = {"type": "function_call_output", "call_id": item.call_id, "output": OUTPUT}
        request |= {"previous_response_id": response.id, "input": [result]}


def gemini(url, streams):
    from google import genai

    client = genai.Client(api_key="dummy", http_options={"base_url": url})
    tools = [{"function_declarations": [TOOL | {"parameters": SCHEMA}]}]
    session, message = client.chats.create(model="m", config={"tools": tools}), "Go."
    while True:
        [response] = session.send_message_stream(message) if streams else [session.send_message(message)]
        if not response.function_calls:
            yield response.text
            return
        [call] = response.function_calls
        yield call.args["command"]
        message = genai.types.Part.from_function_response(name=call.name, response={"output": OUTPUT})


if __name__ == "__main__":
    for line in sys.stdin:
        name, manner = line.split()
        print(json.dumps(list(globals()[name](sys.argv[1], manner == "stream"))), flush=True)
