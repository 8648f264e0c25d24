from tests.service.fixtures import drone, fleet, mule, rover

__all__ = ["drone", "fleet", "mule", "rover"]
