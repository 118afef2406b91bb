//! The HSA runtime and aqlprofile.
