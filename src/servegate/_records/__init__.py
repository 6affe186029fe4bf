"""What a run is made of: requests, exchanges, findings and the run itself."""
