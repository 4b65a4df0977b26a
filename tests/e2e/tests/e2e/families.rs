//! Every image family joins from its own user data.
