# SPDX-License-Identifier: MIT
"""A Django application that turns posted orders into a JSON report or an HTML page."""

import json
from collections import defaultdict
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template import Context, Engine
from django.urls import path

settings.configure(
    ALLOWED_HOSTS=["localhost"],
    DATA_UPLOAD_MAX_MEMORY_SIZE=None,
    INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes"],
    MIDDLEWARE=[
        "django.middleware.security.SecurityMiddleware",
        "django.middleware.common.CommonMiddleware",
    ],
    ROOT_URLCONF=__name__,
    SECRET_KEY="unused",
)
application = get_wsgi_application()

PAGE = Engine().from_string(
    "<ul>{% for order in orders %}<li>{{ order.customer }}: {{ order.total }}</li>{% endfor %}</ul>"
)


def totalled_orders(request: HttpRequest) -> list[dict[str, Any]]:
    return [
        {**order, "total": sum(item["cents"] for item in order["items"])}
        for order in json.loads(request.body)
    ]


def report(request: HttpRequest) -> HttpResponse:
    customers = defaultdict(list)
    for order in totalled_orders(request):
        customers[order["customer"]].append([order["id"], order["total"], order["note"].upper()])
    return JsonResponse(customers, json_dumps_params={"separators": (",", ":")})


def page(request: HttpRequest) -> HttpResponse:
    return HttpResponse(PAGE.render(Context({"orders": totalled_orders(request)})))


urlpatterns = [path("report", report), path("page", page)]
