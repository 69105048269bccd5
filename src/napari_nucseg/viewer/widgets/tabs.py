"""Tabs within a widget, which are known by their titles."""

from magicgui.widgets import Widget
from qtpy.QtWidgets import QTabWidget, QWidget


class Tabs(QTabWidget):
    def __init__(self, pages: dict[str, Widget | QWidget]) -> None:
        super().__init__()
        self._titles = list(pages)
        self.setStyleSheet("QTabBar::tab { padding: 3px 4px }")
        for title, page in pages.items():
            self.addTab(page.native if isinstance(page, Widget) else page, title)

    def offer(self, title: str, offered: bool) -> None:
        self.setTabVisible(self._titles.index(title), offered)

    def go_to(self, title: str) -> None:
        self.setCurrentIndex(self._titles.index(title))
