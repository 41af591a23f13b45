// The form-post response mode: hands the answer to the app without another click.
document.forms[0].submit()
