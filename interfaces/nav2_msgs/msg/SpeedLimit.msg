std_msgs/Header header
bool percentage
float64 speed_limit
