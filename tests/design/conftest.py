import pytest

from tests.support.documents import CLEAN
from throughline_site.core.models import Checkout
from throughline_site.workspace.services.design import sync_documents


@pytest.fixture
def merge(box, project, human):
    """Commits files on main, and syncs. The clean documents are merged already."""
    Checkout.objects.create(project=project, identity=str(box.repo), path=str(box.repo))

    def merge(files):
        box.commit(files)
        return sync_documents(human)

    merge(CLEAN)
    return merge
