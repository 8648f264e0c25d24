"""A ROS node that plays the robot's own software. It runs under the Python that has rclpy.

Each line of input is an expression, and each line of output is its value as JSON.
"""

import json
import math
import queue
import sys
import threading
import time

import rclpy
from geometry_msgs import msg as geometry_msgs
from rclpy.qos import DurabilityPolicy, HistoryPolicy, QoSProfile, qos_profile_sensor_data
from sensor_msgs import msg as sensor_msgs
from std_msgs import msg as std_msgs

from tests.ros2 import conversions

QOS = {
    "default": QoSProfile(depth=200),
    "latched": QoSProfile(depth=200, durability=DurabilityPolicy.TRANSIENT_LOCAL),
    "all": QoSProfile(history=HistoryPolicy.KEEP_ALL),
    "sensor": qos_profile_sensor_data,
}


class Probe:
    def __init__(self):
        self.node = rclpy.create_node("probe")
        self.publishers = {}
        self.inboxes = []
        self.subscriptions = {}

    def advertise(self, topic, message_type, qos="default"):
        self.publishers[topic] = self.node.create_publisher(message_type, topic, QOS[qos])

    def readers(self, topic):
        return self.publishers[topic].get_subscription_count()

    def publish(self, topic, *messages, pause=0.0):
        for message in messages:
            self.publishers[topic].publish(message)
            time.sleep(pause)

    def subscribe(self, topic, message_type, qos="default"):
        self.inboxes.append([])
        self.subscriptions[topic] = self.node.create_subscription(
            message_type, topic, self.inboxes[-1].append, QOS[qos]
        )
        return len(self.inboxes) - 1

    def unsubscribe(self, topic):
        self.node.destroy_subscription(self.subscriptions.pop(topic))

    def writers(self, topic):
        return self.node.count_publishers(topic)


def main():
    rclpy.init()
    probe = Probe()
    scope = {"probe": probe, "math": math, "conversions": conversions}
    scope |= {"std_msgs": std_msgs, "geometry_msgs": geometry_msgs, "sensor_msgs": sensor_msgs}
    scope |= vars(std_msgs) | vars(geometry_msgs) | vars(sensor_msgs)
    lines = queue.Queue()
    threading.Thread(target=lambda: [lines.put(line) for line in sys.stdin], daemon=True).start()
    while True:
        rclpy.spin_once(probe.node, timeout_sec=0.05)
        if not lines.empty():
            try:
                reply = {"value": eval(lines.get(), scope)}
            except Exception as error:
                reply = {"error": repr(error)}
            print(json.dumps(reply), flush=True)


main()
