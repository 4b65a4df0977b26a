"""Write a JSON Schema for each kind into a folder, from the output of `drover crds -o json` on standard input."""

import json
import sys
from pathlib import Path
from typing import Any

Schema = dict[str, Any]


def json_schema(openapi: Schema) -> Schema:
    """Spell out what the API server's dialect implies, and drop what only it understands."""
    schema = {key: value for key, value in openapi.items() if not key.startswith("x-kubernetes-")}
    # Formats such as int32 are OpenAPI's own, and strict validators refuse them.
    if schema.get("format") != "date-time":
        schema.pop("format", None)
    if "properties" in schema:
        schema["properties"] = {name: json_schema(field) for name, field in schema["properties"].items()}
        schema["additionalProperties"] = openapi.get("x-kubernetes-preserve-unknown-fields", False)
    for keyword in ("items", "additionalProperties"):
        if isinstance(schema.get(keyword), dict):
            schema[keyword] = json_schema(schema[keyword])
    types = ["integer", "string"] if openapi.get("x-kubernetes-int-or-string") else [schema.get("type")]
    if schema.pop("nullable", False):
        types.append("null")
    if None not in types:
        schema["type"] = types[0] if len(types) == 1 else types
    return schema


def schema_of_kind(definition: Schema) -> Schema:
    [version] = definition["versions"]
    schema = json_schema(version["schema"]["openAPIV3Schema"])
    schema["properties"] |= {
        "apiVersion": {"const": f"{definition['group']}/{version['name']}"},
        "kind": {"const": definition["names"]["kind"]},
        "metadata": {"type": "object"},
    }
    schema["required"] = ["apiVersion", "kind", "metadata", "spec"]
    return {"$schema": "http://json-schema.org/draft-07/schema#"} | schema


if __name__ == "__main__":
    for crd in json.load(sys.stdin)["items"]:
        path = Path(sys.argv[1]) / f"{crd['spec']['names']['singular']}.schema.json"
        path.write_text(json.dumps(schema_of_kind(crd["spec"]), indent=2) + "\n")
