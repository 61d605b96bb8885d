#!/usr/bin/env bash
# Usage: build.sh VENV. Builds the message packages that have no wheel, for the ROS wheels in VENV.
# The generators need an older empy than VENV has, so they get an environment of their own.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
venv=$(cd "$1" && pwd)
for tool in cmake c++; do
  command -v $tool >/dev/null || { echo "error: building messages needs $tool" >&2; exit 1; }
done
unset PYTHONPATH PYTHONDONTWRITEBYTECODE LD_LIBRARY_PATH _ROS_WHEELS_BOOTSTRAP_COMPLETE MAKEFLAGS
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
tools=$scratch/tools

"$venv/bin/python" -m venv --without-pip "$tools"
"$venv/bin/python" -m pip list --format=freeze | grep -E '^(ros-|numpy=)' >"$scratch/versions.txt"
"$venv/bin/python" -m pip --python "$tools/bin/python" install -q --no-compile \
  -c "$scratch/versions.txt" -r "$here/requirements.txt"
# The wheels name include folders of the machine that built them.
grep -rlZ --include='*.cmake' '"/opt/python/' "$tools/share" |
  xargs -0r sed -i 's,"/opt/python/[^"]*","",'

export AMENT_PREFIX_PATH=$tools CMAKE_PREFIX_PATH=$tools PATH=$tools/bin:$PATH
for name in tf2_msgs nav2_msgs bond ackermann_msgs; do
  echo "Building $name"
  source=$scratch/$name
  cp -r "$here/$name" "$source"
  cp "$here/CMakeLists.txt" "$source"
  sed "s/NAME/$name/" "$here/package.xml.in" >"$source/package.xml"
  {
    cmake -S "$source" -B "$source/build" -Wno-dev -DBUILD_TESTING=OFF \
      -DCMAKE_INSTALL_PREFIX="$scratch/built" -DPython3_EXECUTABLE="$tools/bin/python" &&
      cmake --build "$source/build" --parallel "$(nproc)" && cmake --install "$source/build"
  } >"$scratch/log" 2>&1 || { tail -n 40 "$scratch/log" >&2; exit 1; }
done
cp -r --remove-destination "$scratch/built/lib" "$scratch/built/share" "$venv"
"$venv/bin/python" -c 'from nav2_msgs.action import FollowPath; from tf2_msgs.msg import TFMessage
from rclpy.type_support import check_for_type_support as check; check(FollowPath); check(TFMessage)'
