"""A list that only grows, for a table that cannot be scanned and whose values must stay small."""

from typing import NotRequired, TypedDict

from recoup.core.store.state import Key, State

_PAGE_ITEMS = 64


class PagedList(TypedDict):
    """Full pages stand under its key plus their number."""

    pages: int
    items: list[str]  # the page being filled
    holder: NotRequired[str]  # on a claim's paged list: the packet that holds it, as its id was written
    billed: NotRequired[str]  # on a claim's paged list: the issued memo that first billed it


def load_list(state: State, key: Key) -> PagedList:
    paged: PagedList | None = state.get(key)
    return paged or {"pages": 0, "items": []}


def append(state: State, key: Key, paged: PagedList, item: str) -> None:
    """Add to `paged`, which the caller then stores."""
    if len(paged["items"]) == _PAGE_ITEMS:
        state.put((*key, paged["pages"]), paged["items"])
        paged["pages"] += 1
        paged["items"] = []
    paged["items"].append(item)


def list_page(state: State, key: Key, page: int) -> tuple[list[str], bool]:
    """A page's items, and whether more pages follow."""
    paged = load_list(state, key)
    return (state.get((*key, page)), True) if page < paged["pages"] else (paged["items"], False)


def whole_list(state: State, key: Key) -> list[str]:
    """For paged lists that are short."""
    paged = load_list(state, key)
    return [item for page in range(paged["pages"]) for item in state.get((*key, page))] + paged["items"]


def append_to(state: State, key: Key, item: str) -> None:
    paged = load_list(state, key)
    append(state, key, paged, item)
    state.put(key, paged)


def append_once(state: State, key: Key, item: str) -> None:
    if item not in whole_list(state, key):
        append_to(state, key, item)
