"""Finding things on the page, and doing what a person does there."""


def card(page, id, state=None):
    return page.locator(f".column{f'[data-tone={state}]' if state else ''} .card[data-key={id}]")


def select(page, id):
    card(page, id).click()
    page.wait_for_selector(f"#details[data-slice={id}]")


def button(page, name, within="#acts"):
    return page.locator(within).get_by_role("button", name=name, exact=True)


def press(page, name, within="#acts"):
    button(page, name, within).click()


def through_dialog(page, name, within, text=None):
    press(page, name, within)
    if text is not None:
        page.fill("dialog textarea", text)
    press(page, name, "dialog")
    page.wait_for_selector("dialog", state="hidden")


def flight(page, id):
    return page.locator(f"#flight [data-slice={id}]")


def marks(page):
    """The diagram's lit states, each with the slices in it."""
    page.get_by_role("link", name="workflow").click()
    page.wait_for_selector("#workflow")
    lit = page.locator("#workflow [aria-current]").all()
    return {box.get_attribute("data-name"): box.locator("a").all_text_contents() for box in lit}
