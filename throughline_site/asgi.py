import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "throughline_site.settings")
django.setup(set_prefix=False)

from channels.routing import ProtocolTypeRouter  # noqa: E402

from throughline_site.doors.http import front_door, guarded_sockets  # noqa: E402

application = ProtocolTypeRouter({"http": front_door(), "websocket": guarded_sockets()})
