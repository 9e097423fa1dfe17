"""What the storefront posts, and the rules and experiments that steer its lists."""
