"""From a plan file and options to the servers, cases and checks that will run."""
