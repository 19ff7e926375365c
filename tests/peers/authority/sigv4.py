"""Prints the Authorization header that botocore gives each of the requests in a file."""

import json
import sys
from pathlib import Path
from urllib.parse import parse_qsl

from botocore.auth import S3SigV4Auth, SigV4Auth  # type: ignore[import-untyped]
from botocore.awsrequest import AWSRequest  # type: ignore[import-untyped]
from botocore.credentials import Credentials  # type: ignore[import-untyped]

job = json.loads(Path(json.loads(sys.argv[1])).read_text())
signer = (S3SigV4Auth if job["service"] == "s3" else SigV4Auth)(Credentials(*job["keys"]), job["service"], "eu-west-1")
headers = []
for sent in job["requests"]:
    url, _, query = sent["url"].partition("?")
    parameters = parse_qsl(query, keep_blank_values=True)
    request = AWSRequest(sent["method"], url, sent["headers"], sent["body"].encode(), parameters)
    request.context["timestamp"] = sent["time"]
    signer._modify_request_before_signing(request)
    signature = signer.signature(signer.string_to_sign(request, signer.canonical_request(request)), request)
    signer._inject_signature_to_request(request, signature)
    headers.append(request.headers["Authorization"])
print(json.dumps(headers))
