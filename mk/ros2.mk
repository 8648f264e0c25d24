APT_PACKAGES += iproute2 unzip util-linux
ROS_PYTHON := build/ros2/python

.PHONY: ros2
links: ros2

ros2: $(DEV) $(ROS_PYTHON) ## The ROS 2 bridge against real rclpy, in a network namespace
	$(PY) -m pytest -q -m system tests/ros2

$(ROS_PYTHON): tests/ros2/install.sh tests/ros2/requirements.txt | $(VENV) system-packages
	tests/ros2/install.sh $(@D) $(PY)
