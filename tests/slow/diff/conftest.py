from support.mock_repository import diff, repo

__all__ = ["diff", "repo"]
