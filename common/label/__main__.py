"""MONAI Label's own command line, for its stock apps: `python -m common.label start_server ...`."""

from ..runtime.errors import report_input_errors_briefly
from .environment import prepare_monai_label

if __name__ == "__main__":
    report_input_errors_briefly()
    prepare_monai_label()

    from monailabel.main import Main

    Main().run()
