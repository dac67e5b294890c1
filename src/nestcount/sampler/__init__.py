"""The compiled count kernel, the Gibbs loop, chains and diagnostics."""
