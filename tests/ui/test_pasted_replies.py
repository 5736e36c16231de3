import json

from scripts.client import Tab
from tests.serving import serving


def test_a_pasted_response_is_explained_in_the_page():
    message = {"role": "assistant", "content": "", "reasoning": "Nine sevens. Seven tens less"}
    response = json.dumps({"choices": [{"message": message, "finish_reason": "length"}]})
    with serving(model="pocket") as url:
        tab = Tab(url)
        headers = {"Content-Type": "application/octet-stream"}
        opened = tab.http.post(f"page/open?tab={tab.name}", content=response, headers=headers).json()
        findings = tab.call("review", desk=opened["desk"])["findings"]
    assert [each["code"] for each in findings] == ["thought-used-limit"]
