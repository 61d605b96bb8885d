from ros_ppo.isolation import release_domain, simulation_environment


def test_a_domain_is_held_until_released_and_can_then_be_taken_again():
    held = simulation_environment()
    for _ in range(200):  # More than there are domains.
        other = simulation_environment()
        assert other["ROS_DOMAIN_ID"] != held["ROS_DOMAIN_ID"]
        release_domain(other)
    release_domain(held)
