"""Django's admin, with the user ann. Usage: django_admin.py FOLDER. It prints its URL.

Once the file FOLDER/deployed exists, every session is dropped.
"""
import pathlib
import sys
from wsgiref.simple_server import make_server

import django
from django.conf import settings

folder = pathlib.Path(sys.argv[1])
settings.configure(
    SECRET_KEY="test",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    STATIC_URL="/static/",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
    PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],  # the default is slow on purpose
    INSTALLED_APPS=["django.contrib." + app for app in ["admin", "auth", "contenttypes", "sessions", "messages"]],
    MIDDLEWARE=[
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.common.CommonMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.messages.middleware.MessageMiddleware",
    ],
    TEMPLATES=[{
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {"context_processors": ["django.contrib.auth.context_processors.auth"]},
    }],
)
django.setup()

from django.contrib import admin
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.urls import path

urlpatterns = [path("admin/", admin.site.urls)]
call_command("migrate", verbosity=0)
User.objects.create_superuser("ann", password="p&ss w=rd+é")
site = get_wsgi_application()


def application(environ, start_response):
    if (folder / "deployed").exists():
        (folder / "deployed").unlink()
        Session.objects.all().delete()
    return site(environ, start_response)


server = make_server("127.0.0.1", 0, application)
print(f"http://127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
