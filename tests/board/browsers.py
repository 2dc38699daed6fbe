"""The Chromium and the Firefox on PATH, driven by Playwright. Firefox is the stock one, over WebDriver BiDi."""

import shutil
from contextlib import contextmanager

NO_BACKGROUND_TRAFFIC = ["--disable-quic", "--disable-background-networking", "--disable-component-update"]
QUIET_FIREFOX = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "dom.push.connection.enabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
}
PROGRAMS = {"chromium": ("chromium", "chromium-browser", "google-chrome"), "firefox": ("firefox-esr", "firefox")}


@contextmanager
def launched(name):
    from playwright.sync_api import sync_playwright

    program = next(filter(None, map(shutil.which, PROGRAMS[name])), None)
    assert program, f"these tests need {name} on PATH"
    with sync_playwright() as playwright:
        if name == "firefox":
            options = {"channel": "moz-firefox", "firefox_user_prefs": QUIET_FIREFOX}
        else:
            options = {"args": ["--disable-gpu", *NO_BACKGROUND_TRAFFIC]}
        browser = getattr(playwright, name).launch(executable_path=program, **options)
        try:
            yield browser
        finally:
            browser.close()
