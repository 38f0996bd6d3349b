"""What the six dashboards show."""

from boards.actors import ACTORS
from boards.gateways import GATEWAYS
from boards.netcode import NETCODE
from boards.storage import STORAGE
from boards.world import WORLD
from boards.zones import ZONES

BOARDS = [WORLD, NETCODE, ZONES, GATEWAYS, STORAGE, ACTORS]
