"""The check that Help has its manual."""

from cellsel_app.self_test.sample_data import SampleData, require
from cellsel_resources import MANUAL


def read_manual(_: SampleData) -> str:
    from cellsel_app.manual import START_PAGE, contents, read_page

    require(START_PAGE.path.exists(), f"The manual is missing from {MANUAL}.")
    pages = contents()
    files = {link.path for page in pages if page.exists() for link in read_page(page).links}
    for file in files:
        require(file.exists() or not file.is_relative_to(MANUAL), f"The manual lacks {file.name}.")
    return f"{len(pages)} pages, with {sum(file.suffix == '.png' for file in files)} pictures"
