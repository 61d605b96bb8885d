controller_server: {ros__parameters: {FollowPath: {batch_size: 2000}}}
