"""Simulate a social network whose spammers are known, as a stream of events."""

from ingest.simulator.scenario import Scenario
from ingest.simulator.stream import Simulation

__all__ = ["Scenario", "Simulation"]
