"""Starts `heaptop serve` on a free loopback port, and reads Prometheus text."""

import http.client
import re

from harness import TIMEOUT, Heaptop, wait_until


def get(port, path, method="GET", headers={}):
    """The status and the body."""
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=TIMEOUT)
    try:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode()
    finally:
        connection.close()


class Metrics(dict):
    """Values by series, such as 'name{label="value"}'."""

    def __init__(self, text):
        lines = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
        super().__init__((series, float(value)) for series, _, value in lines)
        self.text = text

    def sum(self, name, **labels):
        return sum(value for series, value in self.items() if series.partition("{")[0] == name
                   and all(f'{label}="{text}"' in series for label, text in labels.items()))


class Exporter(Heaptop):
    def __init__(self, *arguments, **options):
        super().__init__("serve", "--web.listen-address", "127.0.0.1:0", *arguments, **options)
        while not (match := re.search(r"serving http://127.0.0.1:(\d+)/", self.stderr.next())):
            pass
        self.port = int(match[1])

    def scrape(self, **headers):
        status, text = get(self.port, "/metrics", headers=headers)
        assert status == 200
        return Metrics(text)

    def scrape_when(self, condition, what):
        return wait_until(lambda: condition(metrics := self.scrape()) and metrics, what)

    def scrape_fresh(self):
        """Figures that were read after this call began: the next ones may be under way already."""
        name = "heaptop_last_collection_timestamp_seconds"
        metrics = self.scrape()
        for _ in range(2):
            metrics = self.scrape_when(lambda new: new[name] > metrics[name], "a refresh")
        return metrics
