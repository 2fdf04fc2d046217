"""python -m txtriage_fastswitch: the embedded switch, with simple_switch_grpc's flags."""

import logging
import signal
import sys

from txtriage_base.errors import TxtriageError
from txtriage_fastswitch.flags import parse_flags
from txtriage_fastswitch.serving import run


def main() -> int:
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    try:
        run(parse_flags(sys.argv[1:]))
    except TxtriageError as error:
        print(error, file=sys.stderr)
        return error.exit_code
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    return 0


if __name__ == "__main__":
    sys.exit(main())
