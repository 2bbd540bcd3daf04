"""Using a page by keyboard."""


def press(page, name):
    """By keyboard, which works only if a click would too."""
    page.get_by_role("button", name=name, exact=True).or_(page.get_by_role("link", name=name, exact=True)).press(
        "Enter"
    )


def answer(page, button, text):
    press(page, f"{button}…")
    page.keyboard.type(text)
    press(page, button)
